# Each target installs what it needs into .venv. To use an environment of your own as it is,
# name its directory: make test ENVIRONMENT="$CONDA_PREFIX"
ENVIRONMENT = .venv
PYTHON = python3
BIN = "$(abspath $(ENVIRONMENT))/bin"
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL = "$(UV)" pip install --quiet --python .venv --constraint constraints.txt
# $(call FAIL,message) ends a recipe, below the error that the failed command printed.
FAIL = { echo "$(1) The cause is above. Correct it, and run make again." >&2; exit 1; }
# Two workers, each on one thread, so that they do not fight for two cores.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --durations 5
SYNC = $(BIN)/jupytext --quiet --sync $(filter-out %/booktools.py,$(wildcard notebooks/*.py))
SEPARATE_TESTS = --ignore tests/test_pages.py --ignore tests/test_distribution.py

CHAPTERS = $(wildcard notebooks/*.ipynb)
RUNS = study regression grouped wide controlled_mlp controlled_svm flipped_curves flipped_mlp \
	confirmation metric metric_padded muon digits residuals coverage stress dirty \
	side_map side_confirmation side_real side_stronger

.PHONY: book lab test lint unit notebooks refresh bench test-install constraints $(RUNS)
.NOTPARALLEL:

# Render the book from the chapters' stored outputs, into _build/html.
# The old book stays until the new one is complete.
book:
	rm -rf _build/next
	$(BIN)/jupyter-book build . --path-output _build/next --warningiserror --keep-going >/dev/null
	rm -rf _build/html
	mv _build/next/_build/html _build/html
	rm -rf _build/next
	@echo "Open _build/html/index.html"

# Open JupyterLab, where jupytext keeps each chapter's two files in step.
lab:
	PYTHONPATH=book/tools $(BIN)/jupyter-lab --ContentsManager.pre_save_hook=lab.before_saving

# Check everything. This executes every chapter and compares its outputs with the stored ones.
test: lint
	$(PYTEST) --doctest-modules corrloss tests $(SEPARATE_TESTS)
	$(PYTEST) --dist loadscope --nbval --nbval-current-env --nbval-cell-timeout 3600 $(CHAPTERS)
	$(MAKE) book
	$(PYTEST) -rs tests/test_pages.py

# Install a wheel and a git URL into new environments, and run the README's example in each.
test-install:
	$(BIN)/pytest tests/test_distribution.py

lint:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# The quick tests, for daily work.
unit:
	$(PYTEST) -m "not slow"

# Execute the chapters and store their outputs. For one: make notebooks CHAPTERS=notebooks/tour.ipynb
notebooks:
	$(SYNC)
	$(BIN)/jupyter-nbconvert --to notebook --execute --inplace \
		--ExecutePreprocessor.record_timing=False --ExecutePreprocessor.timeout=-1 $(CHAPTERS)
	$(MAKE) refresh

# Fill in the prose's values, numbers and cross-references from the stored outputs.
refresh:
	$(SYNC)
	$(BIN)/python book/tools/refresh.py
	$(SYNC)

# Recompute what is stored in notebooks/results.
$(RUNS) bench:
	cd notebooks && $(BIN)/python -m experiments $@

# Pin the latest versions that pyproject.toml allows, for every platform.
constraints: | $(filter .uv/%,$(UV))
	"$(UV)" pip compile pyproject.toml --quiet --upgrade --universal --all-extras --no-annotate \
		--custom-compile-command "make constraints" --output-file constraints.txt

ifeq ($(ENVIRONMENT),.venv)
book: .venv/installed-site
notebooks refresh $(RUNS): .venv/installed-book
test test-install lint unit: .venv/installed-test
lab: .venv/installed-lab
bench: .venv/installed-bench
endif

# Python starts outside the clone, where pyenv does not look for the version in .python-version.
.uv/bin/uv:
	@echo "Installing uv into .uv"
	@cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv" && "$(CURDIR)/.uv/bin/pip" install --quiet uv \
		|| $(call FAIL,Could not install uv with $(PYTHON).)

# Each stamp file is written last, so a step that failed or was interrupted runs again.
.venv/created: .python-version | $(filter .uv/%,$(UV))
	@echo "Creating .venv"
	@"$(UV)" venv --quiet --clear --no-project .venv \
		|| $(call FAIL,Could not create .venv with Python $(shell cat .python-version).)
	@touch $@

# On Linux, PyPI's torch brings several GB of CUDA libraries, so the CPU build is tried first.
.venv/installed-torch: .venv/created constraints.txt
	@echo "Installing PyTorch"
	@$(INSTALL) --torch-backend cpu torch 2>/dev/null || $(INSTALL) torch \
		|| $(call FAIL,Could not install PyTorch.)
	@touch $@

.venv/installed-book .venv/installed-test .venv/installed-lab .venv/installed-bench: \
	.venv/installed-torch

.venv/installed-%: .venv/created pyproject.toml constraints.txt
	@echo "Installing corrloss[$*]"
	@$(INSTALL) --editable ".[$*]" || $(call FAIL,Could not install corrloss[$*].)
	@touch $@
