"""Checks and times hasten on well-known models. docs/development.md describes the modes."""

import os

# ONNX Runtime reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
