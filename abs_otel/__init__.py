"""An OpenTelemetry-native monitor for AI agents."""
