# Every target sets up .venv by itself, and needs only Python, make and a C compiler unless its comment says more.
PYTHON ?= python3
VENV := .venv
RUN := $(VENV)/bin/python
STRICT := -std=c11 -O2 -Wall -Wextra -Werror
C_FILES := $(shell find c -name '*.[ch]') c/build.py
SANITIZED := build/sanitized
FUZZ_SECONDS ?= 600

.PHONY: build demo test tutorial lint strict-c man bench sanitize fuzz clean

build: $(VENV)/.built

demo: build
	$(RUN) -m methstream.simulate.demo

# Idle BLAS threads spin, and would take the other workers' cores.
test: $(VENV)/.extra-test
	OPENBLAS_NUM_THREADS=1 $(RUN) -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile $(TESTS)

# Runs the commands of docs/tutorial.md in a copy under build/tutorial. Needs the packages that its first step lists.
tutorial: $(VENV)/.extra-test
	mkdir -p build
	$(RUN) -m pytest --basetemp build/tutorial tests/follow_tutorial.py

# Needs mandoc.
lint: strict-c $(VENV)/.extra-lint $(VENV)/.extra-test
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(RUN) -m mypy
	$(VENV)/bin/lint-imports --no-cache --no-logo
	mandoc -T lint -W warning man/*.1

strict-c:
	for source in $(filter %.c,$(C_FILES)); do $(CC) $(STRICT) -Ic -c -o /dev/null $$source || exit 1; done

man: build
	$(RUN) tools/make_man.py

bench: build
	$(RUN) -m compileall -q methstream
	$(RUN) -m bench $(BENCH)

# The suite under AddressSanitizer and UndefinedBehaviorSanitizer, in a copy of the tree. Needs gcc.
# tests/leaks.py asks for the leak check itself, to pick out what our C allocated.
# With intercept_tls_get_addr, gcc's leak check crashes whenever a thread-local block lies 16 bytes into a page
# (google/sanitizers#1322). A sanitizer ends pytest at once, so its report must not be captured.
sanitize: $(VENV)/.extra-test
	tools/build-copy $(SANITIZED) $(RUN) gcc -fsanitize=address,undefined -fno-sanitize-recover=all
	cd $(SANITIZED) && METHSTREAM_DATA=$(abspath ../shared/data) PYTHONPATH=$$PWD \
		ASAN_OPTIONS=leak_check_at_exit=0:malloc_context_size=2:intercept_tls_get_addr=0 \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		$(abspath $(RUN)) -m pytest --capture=sys $(TESTS) || { find . -maxdepth 1 -name leaks.log -exec tail {} +; false; }

# Coverage-guided fuzzing of each parser, or of those named in FUZZ. Needs clang with its sanitizer runtime.
fuzz: $(VENV)/.extra-fuzz
	tools/build-copy build/fuzz $(RUN) clang -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
	cd build/fuzz && $(abspath $(RUN)) -m tests.fuzz --seconds $(FUZZ_SECONDS) --keep $(abspath build/fuzz-corpus) $(FUZZ)

clean:
	rm -rf $(VENV) build dist *.egg-info methstream/*.so

$(RUN):
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml setup.py $(C_FILES) | $(RUN)
	$(RUN) -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

# An extra's packages alone, so that the core is not compiled again for each.
$(VENV)/.extra-%: pyproject.toml | build
	$(RUN) -c "import tomllib; print(*tomllib.load(open('$<', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(RUN) -m pip install --quiet --disable-pip-version-check --requirement $@.txt
	touch $@
