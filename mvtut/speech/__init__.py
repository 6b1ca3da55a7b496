"""Phone recognition: a front end, acoustic models, decoding and scoring."""
