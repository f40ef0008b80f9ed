"""`evaluate`: replays a log in a throwaway store, asking before each event is learned, and scores the answers."""
