"""Networks that read each factor's point, for states that no look-up knows."""
