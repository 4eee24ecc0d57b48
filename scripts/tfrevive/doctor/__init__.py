"""Words a ranking of routes as advice for a machine, or as the cure for a log."""
