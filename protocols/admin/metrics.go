package admin

import (
	"cmp"
	"net/http"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sluice/core/config"
)

// Gauge is a metric of the process, which is served even while there is no broker.
type Gauge struct {
	// Name follows "sluice_".
	Name, Help string
	Labels     []string
	// Read calls report for each series, with a value for each label. It must be quick.
	Read func(report func(value float64, labels ...string))
}

// gauges are those that have been added.
type gauges struct {
	mu  sync.Mutex
	all []Gauge
}

// AddGauge adds a metric, at any time.
func (s *Server) AddGauge(g Gauge) {
	s.gauges.mu.Lock()
	defer s.gauges.mu.Unlock()
	s.gauges.all = append(s.gauges.all, g)
}

// defaultMeasured is how many endpoints of a VPN have series of their own.
const defaultMeasured = 1000

var readyMetric = gauge("ready", "Whether clients are served.")

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	handler, err := s.metricsHandler(r)
	if err != nil {
		(&response{Meta: meta{Error: refusalOf(err)}}).write(w, r)
		return
	}
	handler.ServeHTTP(w, r)
}

func (s *Server) metricsHandler(r *http.Request) (http.Handler, error) {
	b := s.broker.Load()
	user, err := s.authenticate(r, b)
	if err == nil {
		err = user.needsGlobal(config.LevelReadOnly)
	}
	if err != nil {
		return nil, err
	}
	measured, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("endpoints"), strconv.Itoa(defaultMeasured)), 10, 31)
	if err != nil {
		return nil, invalidParameter.with("endpoints must be a whole number from 0")
	}
	s.gauges.mu.Lock()
	added := s.gauges.all
	s.gauges.mu.Unlock()

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewBuildInfoCollector(),
		collector(func(out scrape) {
			cluster := b.cluster()
			out.add(readyMetric, oneIf(b != nil && takesClients(cluster)))
			measureCluster(out, cluster)
			for _, g := range added {
				m := gauge(g.Name, g.Help, g.Labels...)
				g.Read(func(value float64, labels ...string) { out.add(m, value, labels...) })
			}
			if node := s.node.Load(); node != nil {
				measureGroup(out, node.Status())
			}
			if b != nil {
				b.measure(out, int(measured))
			}
		}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}

// collector reads the figures when they are asked for, so messages pay nothing for them.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("sluice_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("sluice_"+name+"_total", help, labels, nil), prometheus.CounterValue}
}

// scrape takes the series of one request.
type scrape chan<- prometheus.Metric

func (out scrape) add(m metric, value float64, labels ...string) {
	series, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		series = prometheus.NewInvalidMetric(m.desc, err)
	}
	out <- series
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
