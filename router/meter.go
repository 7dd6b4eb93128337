package router

import "sluice/core"

// Rate is a number of messages a second.
type Rate struct {
	// Now is that of the last whole second, and Minute the average of the last sixty.
	Now, Minute int64
}

// meter counts by the second. Its owner's lock guards it, and an idle one takes no memory.
type meter struct {
	seconds *[61]uint32
	// latest is the second that was last added to.
	latest int64
}

func (m *meter) add(now core.Millis, n int) {
	if m.seconds == nil {
		m.seconds = new([61]uint32)
	}
	size := int64(len(m.seconds))
	if second := int64(now / 1000); second > m.latest {
		for passed := max(m.latest, second-size) + 1; passed <= second; passed++ {
			m.seconds[passed%size] = 0
		}
		m.latest = second
	}
	m.seconds[m.latest%size] += uint32(n)
}

func (m *meter) rate(now core.Millis) (r Rate) {
	if m.seconds == nil {
		return r
	}
	m.add(now, 0)
	size := int64(len(m.seconds))
	for back := int64(1); back < size; back++ {
		r.Minute += int64(m.seconds[(m.latest+size-back)%size])
	}
	return Rate{int64(m.seconds[(m.latest+size-1)%size]), (r.Minute + 59) / 60}
}
