// Package longdouble adds decimal numbers as Redis does on x86: with 64 bits of
// mantissa, printed to 17 decimals, which is why 0.1 and 0.2 make 0.3 there. It
// gives the same digits on every machine, within the range of a float64.
//
// big.Float could do this, but it allocates at each step.
package longdouble

import (
	"bytes"
	"math/big"
	"math/bits"
	"slices"
)

const (
	mantissaBits = 64
	decimals     = 17
	maxText      = 2048

	// A number is infinite from 2^maxBits, and zero under 10^minMagnitude.
	maxBits                    = 1024
	minMagnitude, maxMagnitude = -330, 310

	// Digits are taken as many at a time as fit in a word.
	wordDigits = 9 + 10*(bits.UintSize/64)
)

// Number is ±mantissa × 2^exponent, or an infinity.
type Number struct {
	mantissa           uint64
	exponent           int
	negative, infinite bool
}

// IsInf reports whether n is an infinity, or a sum that involved one.
func (n Number) IsInf() bool { return n.infinite }

// Calculator holds the working memory of one computation at a time. Its zero
// value is ready for use.
type Calculator struct{ x, y, remainder big.Int }

func powerOfTen(n int) uint64 {
	power := uint64(1)
	for range n {
		power *= 10
	}
	return power
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// parseExponent reads all that follows the digits of a number.
func parseExponent(text []byte) (exponent int, ok bool) {
	if len(text) == 0 || text[0] != 'e' && text[0] != 'E' {
		return 0, len(text) == 0
	}
	text, negative := cutSign(text[1:])
	digits, rest := cutDigits(text)
	for _, digit := range digits {
		exponent = min(exponent*10+int(digit-'0'), 10*maxText)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(digits) > 0 && len(rest) == 0
}

// Parse reads an infinity, or a decimal number that is in range.
func (c *Calculator) Parse(text []byte) (n Number, ok bool) {
	text, negative := cutSign(text)
	if bytes.EqualFold(text, []byte("inf")) || bytes.EqualFold(text, []byte("infinity")) {
		return Number{infinite: true}, true
	}
	var fraction []byte
	whole, rest := cutDigits(text)
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	exponent, ok := parseExponent(rest)
	if !ok || len(whole)+len(fraction) == 0 || len(text) > maxText {
		return Number{}, false
	}
	c.x.SetUint64(0)
	c.takeDigits(whole)
	c.takeDigits(fraction)
	exponent -= len(fraction)
	switch magnitude := c.x.BitLen()*30103/100000 + exponent; { // log₁₀ 2 = 0.30103
	case c.x.Sign() == 0 || magnitude < minMagnitude:
		return Number{}, true
	case magnitude > maxMagnitude:
		return Number{}, false
	}
	n = c.scale(exponent)
	n.negative = negative
	return n, !n.infinite
}

// takeDigits appends decimal digits to x.
func (c *Calculator) takeDigits(digits []byte) {
	for run := range slices.Chunk(digits, wordDigits) {
		var word uint64
		for _, digit := range run {
			word = word*10 + uint64(digit-'0')
		}
		c.multiplyByPowerOfTen(len(run))
		c.x.Add(&c.x, c.y.SetUint64(word))
	}
}

func (c *Calculator) multiplyByPowerOfTen(n int) {
	for ; n > 0; n -= wordDigits {
		c.x.Mul(&c.x, c.y.SetUint64(powerOfTen(min(n, wordDigits))))
	}
}

// divideByPowerOfTen takes at most wordDigits, and returns the remainder.
func (c *Calculator) divideByPowerOfTen(n int) uint64 {
	c.x.QuoRem(&c.x, c.y.SetUint64(powerOfTen(n)), &c.remainder)
	return c.remainder.Uint64()
}

// scale returns the Number nearest to x × 10^exponent.
func (c *Calculator) scale(exponent int) Number {
	if exponent >= 0 {
		c.multiplyByPowerOfTen(exponent)
		return c.round(0)
	}
	// The quotient gets bits to spare, and its lowest says whether it is inexact.
	// A decimal digit is worth less than four bits.
	shift := mantissaBits + 2 - 4*exponent
	c.x.Lsh(&c.x, uint(shift))
	var lost uint64
	for ; exponent < 0; exponent += wordDigits {
		lost |= c.divideByPowerOfTen(min(-exponent, wordDigits))
	}
	if lost != 0 {
		c.x.SetBit(&c.x, 0, 1)
	}
	return c.round(-shift)
}

// shiftRounding divides x, which is not negative, by 2^n. A tie goes to even.
func (c *Calculator) shiftRounding(n int) {
	half, more := c.x.Bit(n-1) == 1, int(c.x.TrailingZeroBits()) < n-1
	if c.x.Rsh(&c.x, uint(n)); half && (more || c.x.Bit(0) == 1) {
		c.x.Add(&c.x, c.y.SetUint64(1))
	}
}

// round returns the Number nearest to x × 2^exponent.
func (c *Calculator) round(exponent int) Number {
	negative := c.x.Sign() < 0
	for c.x.Abs(&c.x); c.x.BitLen() > mantissaBits; { // twice, if rounding carries
		excess := c.x.BitLen() - mantissaBits
		c.shiftRounding(excess)
		exponent += excess
	}
	return Number{c.x.Uint64(), exponent, negative, c.x.Sign() != 0 && c.x.BitLen()+exponent > maxBits}
}

// Add returns the Number nearest to a + b.
func (c *Calculator) Add(a, b Number) Number {
	if a.infinite || b.infinite {
		return Number{infinite: true}
	}
	exponent := min(a.exponent, b.exponent)
	set := func(z *big.Int, n Number) *big.Int {
		if z.Lsh(z.SetUint64(n.mantissa), uint(n.exponent-exponent)); n.negative {
			z.Neg(z)
		}
		return z
	}
	c.x.Add(set(&c.x, a), set(&c.y, b))
	return c.round(exponent)
}

// Append appends a finite n, with no trailing zeros and no sign on a zero.
func (c *Calculator) Append(dst []byte, n Number) []byte {
	c.x.SetUint64(n.mantissa)
	if c.multiplyByPowerOfTen(decimals); n.exponent < 0 {
		c.shiftRounding(-n.exponent)
	} else {
		c.x.Lsh(&c.x, uint(n.exponent))
	}
	if n.negative && c.x.Sign() != 0 {
		dst = append(dst, '-')
	}
	start := len(dst)
	for c.x.Sign() != 0 || len(dst)-start <= decimals {
		word := c.divideByPowerOfTen(wordDigits)
		for i := 0; i < wordDigits && (word != 0 || c.x.Sign() != 0 || len(dst)-start <= decimals); i++ {
			dst, word = append(dst, '0'+byte(word%10)), word/10
		}
	}
	slices.Reverse(dst[start:])
	dst = slices.Insert(dst, len(dst)-decimals, '.')
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}
