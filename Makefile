# Each target installs what it lacks, and builds what it needs.

VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
CXX_FILES = $(shell find examples lib python test tools -name '*.cpp' -o -name '*.h')

.PHONY: build demo test wheel test-wheel bench lint format docs clean
.PHONY: packages test-packages lint-packages

build: build/build.ninja
	cmake --build build --target statelift-command statelift-opt _native
	@ln -sf ../../build/bin/statelift ../../build/bin/statelift-opt $(VENV)/bin/
	@python -c 'import pathlib, site; pathlib.Path(site.getsitepackages()[0], "statelift.pth").write_text("$(CURDIR)/build/python\n")'

demo: build
	@examples/demo.sh build/demo

test: export STATELIFT_CACHE_DIR = $(CURDIR)/build/test-cache
test: build $(VENV)/test.stamp test-packages
	cmake --build build --target statelift-tests statelift-race-tests
	build/bin/statelift-tests --gtest_brief=1
	STATELIFT_SEEDS=80 build/bin/statelift-race-tests --gtest_brief=1
	lit --succinct --verbose --no-progress-bar build/test
	python scripts/generate_docs.py --check
	pytest -q

# auditwheel adds the libraries that ours loads. It must not follow the commands to them, or it
# would put a Python script, which is slow to start, in place of each command.
wheel: $(VENV)/wheel.stamp | packages
	rm -f build/wheel/*.whl dist/statelift-*.whl
	pip wheel --disable-pip-version-check --verbose --no-deps --wheel-dir build/wheel .
	auditwheel repair --exclude libstatelift.so --wheel-dir dist build/wheel/*.whl

test-wheel: wheel $(VENV)/test.stamp
	pytest -q test/Wheel

bench: build $(VENV)/test.stamp
	python bench/run.py $(BENCH_FLAGS)
	python bench/growth.py

lint: build $(VENV)/lint.stamp lint-packages
	clang-format-22 --dry-run --Werror $(CXX_FILES)
	ruff format --check .
	ruff check .
	mypy
	cmake --build build --target statelift-tests
	run-clang-tidy-22 -quiet -p build $(filter %.cpp,$(CXX_FILES))

format: $(VENV)/lint.stamp lint-packages
	clang-format-22 -i $(CXX_FILES)
	ruff check --select I --fix .
	ruff format .

docs: build
	python scripts/generate_docs.py

clean:
	rm -rf build build-sanitize dist

packages:
	@scripts/install_packages.sh requirements/debian-build.txt

test-packages:
	@scripts/install_packages.sh requirements/debian-test.txt

lint-packages:
	@scripts/install_packages.sh requirements/debian-lint.txt

$(VENV)/bin/python: | packages
	python3 -m venv $(VENV)

$(VENV)/%.stamp: requirements/%.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

build/build.ninja: | packages $(VENV)/build.stamp
	cmake --preset default -DSTATELIFT_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python

.PRECIOUS: $(VENV)/%.stamp
