"""Which model and version answers a call: releases, fallbacks and shadows."""
