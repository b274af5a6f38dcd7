# Each target installs the packages that it lacks. PYTHON is the interpreter that `test-gpu` records.
PYTHON ?= python3
PYTEST := /usr/bin/python3 -m pytest

.PHONY: build demo test test-gpu lint format clean configure

build: configure
	cmake --build build --target vramwhy

configure:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake --preset default

demo: configure
	@cmake --build build --target vramwhy demo host-leak
	@scripts/demo

test: configure
	@scripts/install-packages test
	cmake --preset default -DVRAMWHY_TESTS=ON
	cmake --build build
	build/bin/unit_tests --gtest_brief=1
	$(PYTEST)

# Records every scenario on this machine's GPU, checks the recordings, and keeps the small ones in the tree.
test-gpu: configure
	@scripts/install-packages test
	cmake --preset default -DVRAMWHY_TESTS=ON -DVRAMWHY_EXAMPLE_KERNELS=4224 \
	  -DVRAMWHY_TORCH_FOLDER=$$($(PYTHON) -c 'import torch; print(torch.__path__[0])')/lib
	cmake --build build
	rm -rf build/recordings
	$(PYTHON) tests/gpu/scenarios.py build/recordings
	$(PYTHON) tests/gpu/overhead.py
	$(PYTHON) tests/gpu/predictions.py
	$(PYTHON) tests/gpu/listings.py
	VRAMWHY_RECORDINGS=build/recordings build/bin/unit_tests --gtest_brief=1 --gtest_filter='CapturedIoctls*'
	VRAMWHY_RECORDINGS=build/recordings $(PYTEST) tests/gpu
	mkdir -p tests/recordings
	find build/recordings -type f -size -400k -exec cp {} tests/recordings \;
	for file in tests/recordings/*.out tests/recordings/*.bare; do test -f $${file%.*}.vramwhy || rm $$file; done

lint: configure
	@scripts/install-packages test lint
	cmake --preset default -DVRAMWHY_TESTS=ON
	scripts/lint

format:
	scripts/lint --fix

clean:
	rm -rf build
