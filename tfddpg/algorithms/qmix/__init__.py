"""QMIX (Rashid et al. 2018) and VDN (Sunehag et al. 2018)."""
