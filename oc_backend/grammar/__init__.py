"""The one intermediate form: rules over lexemes. It knows no vocabulary."""
