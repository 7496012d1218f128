package filter

// WithoutRowHints makes f seek only through Hint, as HBase does.
func WithoutRowHints(f Filter) Filter {
	f.(*tree).is &^= leaps
	return f
}
