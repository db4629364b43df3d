"""What every scheduler does to place one pod: filter, sample, score and break ties."""
