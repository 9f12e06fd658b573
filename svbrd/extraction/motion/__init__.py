"""From tracked boxes to positions, speeds and accelerations in metres."""
