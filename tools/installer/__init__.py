"""`make install` and `make uninstall`. They change the cluster only through the user's kubectl and helm."""
