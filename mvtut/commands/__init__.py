"""The commands. Their imports wait inside them, so that help is quick."""
