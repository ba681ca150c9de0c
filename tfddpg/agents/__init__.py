"""What algorithms share: the policy, the off-policy and on-policy agents, and teams."""
