# Each target installs what it lacks, and builds what it needs.

VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
CXX_FILES = $(shell find examples include lib python test tools -name '*.cpp' -o -name '*.[ch]')

.PHONY: build demo test sanitize fuzz wheel test-wheel bench bench-serve sweep lint format docs clean
.PHONY: configure tools packages test-packages lint-packages

build: build/build.ninja
	cmake --build build --target statelift-command statelift-opt _native statelift-runtimes
	@ln -sf ../../build/bin/statelift ../../build/bin/statelift-opt $(VENV)/bin/
	@python -c 'import pathlib, site; pathlib.Path(site.getsitepackages()[0], "statelift.pth").write_text("$(CURDIR)/build/python\n")'

demo: build
	@examples/demo.sh build/demo

test: export STATELIFT_CACHE_DIR = $(CURDIR)/build/test-cache
test: build $(VENV)/test.stamp test-packages
	cmake --build build --target statelift-layers statelift-tests statelift-exec-tests \
	  statelift-race-tests statelift-arm-tests
	build/bin/statelift-exec-tests --gtest_brief=1
	STATELIFT_NO_AVX512=1 build/bin/statelift-exec-tests --gtest_brief=1
	STATELIFT_BASELINE_CPU=1 build/bin/statelift-exec-tests --gtest_brief=1
	qemu-aarch64 -cpu cortex-a72 build/bin/statelift-arm-tests --gtest_brief=1
	build/bin/statelift-tests --gtest_brief=1
	STATELIFT_SEEDS=80 build/bin/statelift-race-tests --gtest_brief=1
	lit --succinct --verbose --no-progress-bar build/test
	python scripts/generate_docs.py --check
	pytest -q --numprocesses auto --dist loadfile

# auditwheel adds the libraries that ours loads. It must not follow the commands to them, or it
# would put a Python script, which is slow to start, in place of each command.
wheel: $(VENV)/wheel.stamp | packages
	rm -f build-wheel/*.whl dist/statelift-*.whl
	pip wheel --disable-pip-version-check --verbose --no-deps --wheel-dir build-wheel .
	auditwheel repair --exclude libstatelift.so --wheel-dir dist build-wheel/*.whl

test-wheel: wheel $(VENV)/test.stamp
	pytest -q test/Wheel

# Debian's MLIR is not instrumented, so it would trip over the marks that its headers and the
# standard containers leave in our half of the code. An allocation that is too large must fail as
# it does without the sanitizer, and not end the process.
sanitize fuzz: export ASAN_OPTIONS = allow_user_poisoning=0:detect_container_overflow=0:allocator_may_return_null=1:max_allocation_size_mb=512:abort_on_error=1
sanitize fuzz: export UBSAN_OPTIONS = print_stacktrace=1:abort_on_error=1
sanitize fuzz: export STATELIFT_CACHE_DIR = $(CURDIR)/build-sanitize/test-cache

# statelift-opt has a signal stack of LLVM's, which the sanitizer would take for its own and free.
sanitize: export ASAN_OPTIONS += use_sigaltstack=0

# Python is not instrumented either: it needs the runtime preloaded, and it leaks. The tests of the
# C++ API and of C libraries link programs that have no sanitizer.
sanitize: build-sanitize/build.ninja $(VENV)/test.stamp
	cmake --build build-sanitize --target statelift-command statelift-opt _native statelift-tests \
	  statelift-exec-tests
	build-sanitize/bin/statelift-exec-tests --gtest_brief=1
	build-sanitize/bin/statelift-tests --gtest_brief=1
	lit --succinct --verbose --no-progress-bar build-sanitize/test
	PATH=$(CURDIR)/build-sanitize/bin:$$PATH PYTHONPATH=$(CURDIR)/build-sanitize/python \
	  LD_PRELOAD=$(CURDIR)/build-sanitize/libasan.so ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0 \
	  pytest -q --capture=sys --ignore test/Model/test_cpp.py --ignore test/Export/Native \
	  --deselect 'test/docs/test_docs.py::test_examples_run[library.md]' $(PYTEST_FLAGS)

# The seeds come from the other tests, which import the package.
FUZZ_SECONDS ?= 30
fuzz: build build-sanitize/build.ninja $(VENV)/test.stamp
	cmake --build build-sanitize --target statelift-fuzz
	python test/Fuzz/make_seeds.py build-sanitize/fuzz/corpus
	test/Fuzz/run.sh build-sanitize $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench: build $(VENV)/test.stamp
	python bench/run.py $(BENCH_FLAGS)
	python bench/growth.py

bench-serve: build $(VENV)/test.stamp
	@scripts/install_packages.sh requirements/debian-bench.txt
	python bench/serve.py $(BENCH_FLAGS)

sweep: build $(VENV)/test.stamp
	python bench/sweep.py $(SWEEP_FLAGS)

lint: build $(VENV)/lint.stamp lint-packages
	@clang-format-22 --dry-run --Werror $(CXX_FILES)
	ruff format --check .
	ruff check .
	mypy
	cmake --build build --target own-code-only
	@run-clang-tidy-22 -quiet -p build -load build/test/Lint/libown-code-only.so \
	  $(filter %.cpp,$(CXX_FILES))

format: $(VENV)/lint.stamp lint-packages
	clang-format-22 -i $(CXX_FILES)
	ruff check --select I --fix .
	ruff format .

docs: build
	python scripts/generate_docs.py

clean:
	rm -rf build build-sanitize build-wheel dist

configure: build/build.ninja

# All that the linters and the tests need.
tools: test-packages lint-packages $(VENV)/test.stamp $(VENV)/lint.stamp $(VENV)/wheel.stamp

packages:
	@scripts/install_packages.sh requirements/debian-build.txt

test-packages:
	@scripts/install_packages.sh requirements/debian-test.txt

lint-packages:
	@scripts/install_packages.sh requirements/debian-lint.txt

$(VENV)/bin/python: | packages
	python3 -m venv $(VENV)

$(VENV)/%.stamp: requirements/%.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check $(PIP_FLAGS) -r $<
	@touch $@

$(VENV)/test.stamp: $(VENV)/test-no-deps.stamp
$(VENV)/test-no-deps.stamp: PIP_FLAGS = --no-deps

build/build.ninja: | packages $(VENV)/build.stamp
	cmake --preset default -DSTATELIFT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python

build-sanitize/build.ninja: | packages test-packages $(VENV)/build.stamp
	cmake --preset sanitize -DSTATELIFT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python

.PRECIOUS: $(VENV)/%.stamp
