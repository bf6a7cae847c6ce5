package shards

import "math"

// Depths are counted in steps of a sixteenth of an octave, from 64 KiB to 1 TiB.
const (
	stepsPerOctave = 16
	firstOctave    = 16
	steps          = 24 * stepsPerOctave
)

// position places a size among the steps. A float's bits are its logarithm,
// drawn straight between powers of two.
func position(bytes float64) float64 {
	const fractionBits, bias = 52, 1023
	octaves := float64(math.Float64bits(bytes))/(1<<fractionBits) - bias - firstOctave
	return min(max(octaves*stepsPerOctave, 0), steps-1)
}

// sizeAt is the inverse of position, at the start of a step.
func sizeAt(step int) float64 {
	return math.Ldexp(1+float64(step%stepsPerOctave)/stepsPerOctave, firstOctave+step/stepsPerOctave)
}

// Curve is the evidence for a miss ratio at each size. All counts are of reads,
// and stand for the unsampled keys too.
type Curve struct {
	// Reads and Misses are the real cache's, sampled or not.
	Reads, Misses float64
	// examined is Reads as the sampler reckons them, from those outside its rests.
	examined float64
	// Sampled is how many reads the rest is drawn from.
	Sampled float64
	// Reach is the largest size that was followed.
	Reach float64

	// depths counts reads by the size of the smallest cache that would hit, and
	// cold those that none would.
	depths [steps]float64
	cold   float64
	// modelled is how many the model had miss, at the size that the cache had at the time.
	modelled float64
}

func (c *Curve) halve() {
	for i := range c.depths {
		c.depths[i] /= 2
	}
	for _, count := range [...]*float64{&c.Reads, &c.Misses, &c.examined, &c.Sampled, &c.cold, &c.modelled} {
		*count /= 2
	}
}

// beyond counts the reads that only a cache larger than bytes would hit.
func (c *Curve) beyond(bytes float64) float64 {
	step, fraction := math.Modf(position(bytes))
	sum := c.depths[int(step)] * (1 - fraction)
	for _, reads := range c.depths[int(step)+1:] {
		sum += reads
	}
	return sum
}

// MissRatio predicts the share of reads that miss, with room for so many bytes.
//
// The sample may hold too many of the hottest keys or too few, but those hit at
// any size, so its misses are set against all reads and not its own. The model's
// error at the real size, from luck or from a policy other than LRU, is then
// taken out in proportion.
func (c *Curve) MissRatio(bytes float64) float64 {
	misses, measured := c.cold+c.beyond(bytes), c.Misses/max(c.Reads, 1)
	if misses > c.modelled {
		return min(measured+(misses-c.modelled)/max(c.examined, 1), 1)
	}
	return measured * misses / max(c.modelled, 1)
}

// Fitting returns the least room with which the miss ratio is within slack of
// the best that was seen.
func (c *Curve) Fitting(slack float64) float64 {
	best := c.MissRatio(math.MaxFloat64)
	for step := range steps {
		if c.MissRatio(sizeAt(step)) <= best+slack {
			return sizeAt(step)
		}
	}
	return sizeAt(steps)
}
