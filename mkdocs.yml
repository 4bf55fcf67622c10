site_name: ascend-attention
site_dir: build/site
strict: true
theme:
  name: material
  font: false
validation:
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn
  omitted_files: warn
nav:
  - index.md
  - Guide:
      - guide/install.md
      - guide/tutorial.md
      - guide/deployment.md
      - guide/graph_mode.md
      - guide/vllm.md
      - guide/models.md
      - guide/transformers.md
      - guide/training.md
      - guide/state.md
      - guide/distributed.md
      - guide/testing_your_code.md
  - Reference:
      - reference/conventions.md
      - reference/lightning_indexer.md
      - reference/quant_lightning_indexer.md
      - reference/indexer_kl_loss.md
      - reference/int8_attention.md
      - reference/sparse_flash_attention.md
      - reference/kv_quant_sparse_flash_attention.md
      - reference/sparse_attn_sharedkv.md
      - reference/uniform_causal_attention.md
      - reference/set_rows.md
      - reference/compressor.md
      - reference/quantize.md
      - reference/w8a8_linear.md
      - reference/kv_caches.md
      - reference/int8_opt_attention.md
      - reference/llama.md
      - reference/hf.md
      - reference/distributed.md
      - reference/cpu.md
      - reference/simulator.md
      - reference/simulator_api.md
      - reference/reference_implementations.md
      - reference/commands.md
      - reference/glossary.md
  - performance.md
  - Internals:
      - internals/architecture.md
      - internals/indexer_kernel.md
      - internals/int8_indexer_kernel.md
      - internals/attention_kernels.md
      - internals/training_kernels.md
      - internals/compressor_kernel.md
      - internals/small_kernels.md
      - internals/cpu_kernels.md
      - internals/simulator.md
      - internals/validation.md
      - internals/cann_package.md
      - internals/testing.md
      - internals/adding_an_operator.md
      - internals/adding_an_instruction.md
markdown_extensions:
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false
            docstring_options:
              returns_multiple_items: false
            heading_level: 3
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
