# Checks on real CUDA work.

# The one that has PyTorch.
GPU_PYTHON ?= python3

.PHONY: gpu-kit test-gpu
gpu-kit: ## Write build/gpu-kit, a folder that checks podprof on any machine with PyTorch and a GPU
	@scripts/install-deps gpu
	@+$(BUILD_NOW) all
	@scripts/build-gpu-kit $(BUILD)/gpu-kit $(BUILD)/bin

test-gpu: gpu-kit ## Run that kit here; needs a GPU, PyTorch, and nsys in PODPROF_NSYS or on PATH
	@rm -rf $(BUILD)/gpu-checks
	@$(GPU_PYTHON) $(BUILD)/gpu-kit/check.py --all $(BUILD)/gpu-checks
