"""Simulated camera bodies, each speaking the protocol of its maker."""
