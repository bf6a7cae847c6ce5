package longdouble

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

const refused = "refused"

func (c *Calculator) sum(a, b string) string {
	x, okX := c.Parse([]byte(a))
	y, okY := c.Parse([]byte(b))
	if n := c.Add(x, y); okX && okY && !n.IsInf() {
		return string(c.Append(nil, n))
	}
	return refused
}

func TestSums(t *testing.T) {
	var c Calculator
	for _, tc := range [][3]string{
		{"0.1", "0.2", "0.3"}, {"10.50", "-10.5", "0"}, {"5.0e3", "2.0E2", "5200"}, {"-0", "-1e-20", "0"}, {".5", "+1.", "1.5"},
		{"18446744073709551615", "2", "18446744073709551616"}, {"1e-999999999999", "1", "1"}, {"0e999999999999", "-100", "-100"},
		{"1.7e308", "1.7e308", refused}, {"1e309", "0", refused}, {"-INF", "1", refused}, {"nan", "1", refused}, {"", "1", refused},
		{".", "1", refused}, {"1e", "1", refused}, {"0x10", "1", refused}, {"1_0", "1", refused}, {" 1", "1", refused}, {"--1", "1", refused},
	} {
		if got := c.sum(tc[0], tc[1]); got != tc[2] {
			t.Errorf("%q + %q is %s, want %s", tc[0], tc[1], got, tc[2])
		}
	}
}

// agree compares a sum with math/big's, away from the ends of the range.
func agree(t *testing.T, c *Calculator, a, b string) {
	got, sum := c.sum(a, b), new(big.Float).SetPrec(mantissaBits)
	for _, text := range []string{a, b} {
		rough, err := strconv.ParseFloat(text, 64)
		if size := math.Abs(rough); size > 1e307 || err == nil && size < 1e-300 || len(text) > maxText {
			return
		}
		if err != nil || math.IsNaN(rough) || strings.ContainsAny(text, "_xX") {
			if got != refused {
				t.Fatalf("%q was taken for a number", text)
			}
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		sum.Add(sum, new(big.Float).SetPrec(mantissaBits).SetRat(exact))
	}
	want := strings.TrimSuffix(strings.TrimRight(sum.Text('f', decimals), "0"), ".")
	if got != want && (got != "0" || want != "-0") {
		t.Fatalf("%s + %s is %s, want %s", a, b, got, want)
	}
}

func TestRandomSumsAgreeWithMathBig(t *testing.T) {
	var c Calculator
	random := rand.New(rand.NewPCG(1, 2))
	number := func() string {
		reach := 1 << random.IntN(9)
		return fmt.Sprintf("%d.%de%d", int64(random.Uint64())>>random.IntN(64), random.Uint64()>>random.IntN(64), random.IntN(2*reach)-reach)
	}
	for range 20_000 {
		agree(t, &c, number(), number())
	}
}

func FuzzSum(f *testing.F) {
	f.Add("0.1", "-2.5e10")
	f.Add("18446744073709551617", "0.000003814697265625")
	f.Fuzz(func(t *testing.T, a, b string) { agree(t, new(Calculator), a, b) })
}
