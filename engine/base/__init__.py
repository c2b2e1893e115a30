"""What every other package needs: errors, units, safe display, files, records, memory and jobs."""
