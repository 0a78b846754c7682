"""What ships inside users' binaries and packages: the choice of tier, the guard, the manifest."""
