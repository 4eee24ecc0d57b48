"""From the catalogue, a Profile and the options to a Plan, and the rules that can refuse one."""
