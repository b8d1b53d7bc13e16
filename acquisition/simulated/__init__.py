"""Made-up scenes and a made-up camera, for the demo and the tests."""
