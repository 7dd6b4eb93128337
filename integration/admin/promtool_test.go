//go:build promtool

package admin_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	promtool(t, scrape(t, busyBroker(t), ""), "check", "metrics")
}

func TestPromtoolSeesEachAlertFireAndStayQuiet(t *testing.T) {
	const cases = "testdata/alerts_test.yml"
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", cases)
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, alertsFile), -1) {
		if !strings.Contains(readFile(t, cases), `"`+alert[1]+`"`) {
			t.Errorf("no case has %s fire", alert[1])
		}
	}
}

func TestPromtoolParsesTheDashboardsQueries(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Check(t, json.Unmarshal([]byte(readFile(t, dashboardFile)), &dashboard))
	var rules []object
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, object{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	content, err := json.Marshal(object{"groups": []object{{"name": "dashboard", "rules": rules}}})
	harness.Check(t, err)
	file := filepath.Join(t.TempDir(), "rules.yml")
	harness.Check(t, os.WriteFile(file, content, 0o600))
	promtool(t, "", "check", "rules", file)
}
