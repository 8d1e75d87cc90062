"""What the commands do: evaluate, train, predict and the demo. Nothing here prints."""
