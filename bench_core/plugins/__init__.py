"""Plugin discovery, options, capabilities and code fingerprints."""
