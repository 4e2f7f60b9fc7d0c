"""How long instructions take: the pipes of one core, and the transfers that they wait for."""
