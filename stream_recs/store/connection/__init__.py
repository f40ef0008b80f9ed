"""Reaching Redis: a server, a Cluster, Sentinels, or the embedded one."""
