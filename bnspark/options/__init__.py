"""Each option is defined once, and from that come the Python keyword, the flag, the config key and their help."""
