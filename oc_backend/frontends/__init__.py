"""One front end for each kind of constraint. Each lowers its input to a `Grammar`."""
