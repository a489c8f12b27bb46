"""The Python side of coord-agent. It needs the standard library only, and pytest for pytest jobs."""
