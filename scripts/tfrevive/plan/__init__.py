"""From the catalogue, a Profile and the options to a plan, and the rules that can refuse one."""
