"""What single tasks and libraries need beyond the interfaces of Gymnasium and PettingZoo."""
