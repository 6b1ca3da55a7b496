"""Data sets: from files on disk, else a download, else a stand-in."""
