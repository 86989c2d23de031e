"""HistFactory models, as JSON and as XML."""
