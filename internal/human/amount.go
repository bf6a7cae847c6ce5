package human

import "strings"

// Amount is a quantity given either as a share of some whole or in bytes.
type Amount struct {
	Fraction float64
	Bytes    uint64
}

// ParseAmount reads "10%" or "48MiB".
func ParseAmount(text string) (a Amount, err error) {
	if strings.Contains(text, "%") {
		a.Fraction, err = ParsePercent(text)
	} else {
		a.Bytes, err = ParseBytes(text)
	}
	return a, err
}

// Of returns the amount in bytes. One that has both a share and a size is the smaller.
func (a Amount) Of(whole uint64) uint64 {
	share := uint64(a.Fraction * float64(whole))
	if a.Fraction == 0 || a.Bytes != 0 && a.Bytes < share {
		return a.Bytes
	}
	return share
}

func (a Amount) String() string {
	if a.Fraction == 0 {
		return Bytes(a.Bytes)
	}
	return Percent(a.Fraction)
}
