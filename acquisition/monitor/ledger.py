"""The former name."""

from twinshot.acquisition.monitor.state import MonitorState as Ledger

__all__ = ["Ledger"]
