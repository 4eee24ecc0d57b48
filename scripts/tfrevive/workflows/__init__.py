"""One function of Options for each task. It reads as its list of steps, and shows the result."""
