package filters

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"slices"

	"terraform.local/tfsystem/provider/internal/ansible/jinja/python"
)

func random(c *call, input value) value {
	start, step := c.Optional("start", nil), c.Optional("step", nil)
	generator := newTwister(c, c.Optional("seed", nil))
	if end, is := python.AsInt(input); is {
		if !c.Truth(start) {
			start = int64(0)
		}
		if !c.Truth(step) {
			step = int64(1)
		}
		input = c.NewRange(int64(c.Int(start)), end, int64(c.Int(step)))
	} else if c.Truth(start) || c.Truth(step) || !isSequence(input) && !isString(input) {
		c.Fail("random takes a list, or an integer with a start and a step")
	}
	count, _ := c.Length(input)
	if count == 0 {
		c.Fail("random has nothing to choose from")
	}
	return item(c, input, int64(generator.below(count)))
}

func shuffle(c *call, input value) value {
	seed := c.Optional("seed", nil)
	if !c.Truth(seed) {
		seed = nil
	}
	generator, items := newTwister(c, seed), c.Items(input)
	for i := len(items) - 1; i > 0; i-- {
		j := generator.below(i + 1)
		items[i], items[j] = items[j], items[i]
	}
	return c.NewList(items...)
}

const twisterSize = 624

// twister is MT19937, seeded as Python's random.Random is, so that a host keeps the minute that Ansible gave its cron job.
type twister struct {
	state [twisterSize]uint32
	at    int
}

func newTwister(c *call, seed value) *twister {
	if seed == nil {
		c.Fail("%s without a seed would change the text at each plan; add seed=inventory_hostname", c.Name)
	}
	number := new(big.Int)
	if text, is := python.AsText(seed); is {
		c.Step(len(text))
		number.SetBytes(append([]byte(text), digest("sha512", text)...))
	} else {
		number.SetInt64(int64(c.Int(seed)))
	}
	var key []uint32
	for word := range slices.Chunk(number.FillBytes(make([]byte, 4*max(1, (number.BitLen()+31)/32))), 4) {
		key = append(key, binary.BigEndian.Uint32(word))
	}
	slices.Reverse(key)
	c.Step(twisterSize)
	t := &twister{}
	t.seed(key)
	return t
}

func (t *twister) seed(key []uint32) {
	s := &t.state
	spread := func(i int, factor uint32) uint32 { return (s[i-1] ^ s[i-1]>>30) * factor }
	s[0] = 19650218
	for i := 1; i < twisterSize; i++ {
		s[i] = spread(i, 1812433253) + uint32(i)
	}
	i := 1
	advance := func() {
		if i++; i == twisterSize {
			s[0], i = s[twisterSize-1], 1
		}
	}
	for n := range max(twisterSize, len(key)) {
		s[i] = s[i] ^ spread(i, 1664525) + key[n%len(key)] + uint32(n%len(key))
		advance()
	}
	for range twisterSize - 1 {
		s[i] = s[i] ^ spread(i, 1566083941) - uint32(i)
		advance()
	}
	s[0] = 1 << 31
}

// next returns a number of this many bits, up to 32.
func (t *twister) next(width int) uint64 {
	s, i := &t.state, t.at
	t.at = (i + 1) % twisterSize
	y := s[i]&(1<<31) | s[t.at]&^(1<<31)
	s[i] = s[(i+397)%twisterSize] ^ y>>1 ^ (y&1)*0x9908b0df
	y = s[i]
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	y ^= y >> 18
	return uint64(y >> (32 - width))
}

func (t *twister) below(limit int) int {
	width := bits.Len(uint(limit))
	for {
		number := t.next(min(width, 32))
		if width > 32 {
			number |= t.next(width-32) << 32
		}
		if number < uint64(limit) {
			return int(number)
		}
	}
}
