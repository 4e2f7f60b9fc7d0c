"""From a problem and a config to instructions: tile orders, memory map, main loop, rules and targets."""
