"""What every layer needs: errors, compilation, threads, progress and safe writing."""
