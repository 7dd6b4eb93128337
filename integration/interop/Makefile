# Installs the clients, lints the tests and runs them; see docs/interop.md.
# Whatever is installed goes into .clients or node/node_modules.

JARS := .clients/jars/.installed
VENV := .clients/venv/.installed
MODULES := node/node_modules/.installed
CLASSES := .clients/classes/.compiled

.PHONY: test lint tools

test: $(CLASSES) $(VENV) $(MODULES)
	go test -tags interop -count=1 -timeout 10m -v $(ARGS) .

# The compiler is Java's linter.
lint: $(CLASSES) $(VENV) $(MODULES)
	.clients/venv/bin/ruff check --no-cache python
	.clients/venv/bin/ruff format --no-cache --check python
	cd node && node_modules/.bin/eslint --max-warnings 0 .

tools:
	@./check-tools

$(JARS): jms/pom.xml | tools
	rm -rf $(@D)
	mvn --batch-mode --quiet --strict-checksums --file $< -Dmaven.repo.local="$(CURDIR)/.clients/maven" \
		dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

# The folder is a prerequisite so that a deleted test takes its class with it.
$(CLASSES): jms $(wildcard jms/*.java) $(JARS)
	rm -rf $(@D)
	javac -Xlint:all -Werror -encoding UTF-8 -proc:none -cp '.clients/jars/*' -d $(@D) jms/*.java
	touch $@

$(VENV): python/requirements.txt | tools
	python3 -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-deps --requirement $<
	touch $@

$(MODULES): node/package.json node/package-lock.json | tools
	cd node && npm ci --ignore-scripts --no-audit --no-fund
	touch $@
