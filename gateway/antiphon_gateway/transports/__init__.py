"""The wires that carry a call. They know no model."""
