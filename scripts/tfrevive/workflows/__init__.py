"""One plain function for each task, which reads as its list of steps."""
