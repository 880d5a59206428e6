# The built-in prices, in dollars for a million tokens. `search` is dollars for 1000 web searches, `tiers` are
# multipliers for a service tier, speed or region, and `long` has multipliers for a call with more input than `above`.
#
# The vendors' price pages decide; where they differ from this file, name your own with `prices:` in the policy.
# The figures are from Pydantic's genai-prices 0.1.13 (October 2026), with the changes that it announces for the Gemini
# models up to 2027-01-01. Models that came out later are from OpenAI's model pages and LiteLLM's announcements, as of
# December 2026. The output limits of older models are from LiteLLM 1.82.6.
date: 2026-12-12
models:
  # OpenAI. Here cache_write_1h is the price of the longer lifetime, which is 12 hours.
  gpt-6.3-astra: { input: 8, cached: 0.4, cache_write: 10, output: 40, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6.2-astra: { input: 8, cached: 0.4, cache_write: 10, output: 40, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6.2-sol: { input: 2, cached: 0.1, cache_write: 2.5, cache_write_1h: 5, output: 10, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, ultrafast: 3, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6.1-sol: { input: 2, cached: 0.1, cache_write: 2.5, output: 10, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6.1-terra: { input: 1, cached: 0.05, cache_write: 1.25, cache_write_1h: 2.5, output: 5, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6-astra: { input: 10, cached: 1, cache_write: 12.5, output: 50, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6-sol: { input: 2, cached: 0.2, cache_write: 2.5, output: 10, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-6-luna: { input: 0.1, cached: 0.01, cache_write: 0.125, output: 0.5, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.6: { input: 4, cached: 0.4, cache_write: 5, output: 20, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.6-sol: { input: 4, cached: 0.4, cache_write: 5, output: 20, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.6-terra: { input: 2, cached: 0.2, cache_write: 2.5, output: 12, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.6-luna: { input: 0.2, cached: 0.02, cache_write: 0.25, output: 1.2, context: 1050k, max_output: 128k, image: 36001, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.5: { input: 5, cached: 0.5, output: 30, context: 1050k, max_output: 128k, search: 10, tiers: { priority: 2.5, fast: 2.5, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.5-pro: { input: 30, output: 180, context: 1050k, max_output: 128k, search: 10, tiers: { flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.4: { input: 2.5, cached: 0.25, output: 15, context: 1050k, max_output: 128k, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.4-pro: { input: 30, output: 180, context: 1050k, max_output: 128k, search: 10, tiers: { flex: 0.5 }, long: { above: 272k, input: 2, output: 1.5 } }
  gpt-5.4-mini: { input: 0.75, cached: 0.075, output: 4.5, context: 400k, max_output: 128k, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 } }
  gpt-5.4-nano: { input: 0.2, cached: 0.02, output: 1.25, context: 400k, max_output: 128k, search: 10, tiers: { flex: 0.5 } }
  gpt-5.3-codex: { input: 1.75, cached: 0.175, output: 14, context: 400k, max_output: 128k, tiers: { priority: 2, fast: 2 } }
  gpt-5.2: { input: 1.75, cached: 0.175, output: 14, context: 400k, max_output: 128k, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 } }
  gpt-5.1: { input: 1.25, cached: 0.125, output: 10, context: 400k, max_output: 128k, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 } }
  gpt-5: { input: 1.25, cached: 0.125, output: 10, context: 400k, max_output: 128k, search: 10, tiers: { priority: 2, fast: 2, flex: 0.5 } }
  gpt-5-mini: { input: 0.25, cached: 0.025, output: 2, context: 400k, max_output: 128k, search: 10, tiers: { priority: 1.8, fast: 1.8, flex: 0.5 } }
  gpt-5-nano: { input: 0.05, cached: 0.005, output: 0.4, context: 400k, max_output: 128k, search: 10, tiers: { flex: 0.5 } }
  gpt-4.1: { input: 2, cached: 0.5, output: 8, context: 1047576, max_output: 32768, search: 10, tiers: { priority: 1.75, fast: 1.75 } }
  gpt-4.1-mini: { input: 0.4, cached: 0.1, output: 1.6, context: 1047576, max_output: 32768, search: 10, tiers: { priority: 1.75, fast: 1.75 } }
  gpt-4.1-nano: { input: 0.1, cached: 0.025, output: 0.4, context: 1047576, max_output: 32768, tiers: { priority: 2, fast: 2 } }
  gpt-4o: { input: 2.5, cached: 1.25, output: 10, context: 128k, max_output: 16384, search: 10, tiers: { priority: 1.7, fast: 1.7 } }
  gpt-4o-2024-05-13: { input: 5, output: 15, context: 128k, max_output: 4096, search: 10, tiers: { priority: 1.75, fast: 1.75 } }
  gpt-4o-mini: { input: 0.15, cached: 0.075, output: 0.6, context: 128k, max_output: 16384, image: 50k, search: 10, tiers: { priority: 1.667, fast: 1.667 } }
  o3: { input: 2, cached: 0.5, output: 8, context: 200k, max_output: 100k, search: 10, tiers: { priority: 1.75, fast: 1.75, flex: 0.5 } }
  o4-mini: { input: 1.1, cached: 0.275, output: 4.4, context: 200k, max_output: 100k, search: 10, tiers: { priority: 1.819, fast: 1.819, flex: 0.5 } }
  text-embedding-3-large: { input: 0.13, output: 0 }
  text-embedding-3-small: { input: 0.02, output: 0 }
  text-embedding-ada-002: { input: 0.1, output: 0 }

  # Anthropic
  claude-fable-5-1: { input: 10, cached: 0.25, cache_write: 12.5, cache_write_1h: 20, output: 50, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-fable-5: { input: 10, cached: 1, cache_write: 12.5, cache_write_1h: 20, output: 50, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-opus-5-6: { input: 4, cached: 0.2, cache_write: 5, cache_write_1h: 8, output: 20, context: 1M, max_output: 128k, search: 10, tiers: { fast: 2, us: 1.1 } }
  claude-opus-5-5: { input: 4, cached: 0.2, cache_write: 5, cache_write_1h: 8, output: 20, context: 1M, max_output: 128k, search: 10, tiers: { fast: 2, us: 1.1 } }
  claude-opus-5: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k, search: 10, tiers: { fast: 2, us: 1.1 } }
  claude-opus-4-8: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k, search: 10, tiers: { fast: 2, us: 1.1 } }
  claude-opus-4-7: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-opus-4-6: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-opus-4-5: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 200k, max_output: 64k, search: 10 }
  claude-sonnet-5-6: { input: 2, cached: 0.1, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-sonnet-5-5: { input: 2, cached: 0.1, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-sonnet-5: { input: 2, cached: 0.2, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-sonnet-4-6: { input: 3, cached: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 } }
  claude-sonnet-4-5: { input: 3, cached: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15, context: 1M, max_output: 64k, search: 10, long: { above: 200k, input: 2, output: 1.5 } }
  claude-haiku-5-5: { input: 0.1, cached: 0.01, cache_write: 0.125, cache_write_1h: 0.2, output: 0.5, context: 1M, max_output: 128k, search: 10, tiers: { us: 1.1 }, long: { above: 100k, input: 5, output: 5 } }
  claude-haiku-4-5: { input: 1, cached: 0.1, cache_write: 1.25, cache_write_1h: 2, output: 5, context: 200k, max_output: 64k, search: 10 }

  # Gemini
  gemini-4-argon: { input: 4, cached: 0.2, output: 20, context: 1048576, max_output: 1048576, search: 14, tiers: { priority: 1.8, flex: 0.5 } }
  gemini-3.8-flash: { input: 1.5, cached: 0.15, output: 7.5, context: 1048576, max_output: 65536, search: 14 }
  gemini-3.7-flash: { input: 1.5, cached: 0.15, output: 7.5, context: 1048576, search: 14 }
  gemini-3.6-flash: { input: 1.5, cached: 0.15, output: 7.5, context: 1048576, max_output: 65536, search: 14 }
  gemini-3.5-flash: { input: 1.5, cached: 0.15, output: 9, context: 1048576, search: 14 }
  gemini-3.5-flash-lite: { input: 0.3, cached: 0.03, output: 2.5, context: 1048576, search: 14 }
  gemini-3.1-pro-preview: { input: 2, cached: 0.2, output: 12, context: 1048576, max_output: 65536, search: 14, tiers: { priority: 1.8, flex: 0.5 }, long: { above: 200k, input: 2, output: 1.5 } }
  gemini-3.1-pro-preview-customtools: { input: 2, cached: 0.2, output: 12, context: 1048576, max_output: 65536, search: 14, tiers: { priority: 1.8, flex: 0.5 }, long: { above: 200k, input: 2, output: 1.5 } }
  gemini-3.1-flash-lite: { input: 0.25, cached: 0.025, output: 1.5, context: 1048576, max_output: 65536, search: 14 }
  gemini-3-flash-preview: { input: 0.5, cached: 0.05, output: 3, context: 1048576, max_output: 65535, search: 14, tiers: { priority: 1.8, flex: 0.5 } }
  gemini-2.5-pro: { input: 1.25, cached: 0.125, output: 10, context: 1048576, max_output: 65535, search: 35, long: { above: 200k, input: 2, output: 1.5 } }
  gemini-2.5-flash: { input: 0.3, cached: 0.03, output: 2.5, context: 1048576, max_output: 65535, search: 35 }
  gemini-2.5-flash-lite: { input: 0.1, cached: 0.01, output: 0.4, context: 1048576, max_output: 65535, search: 35 }
  gemini-embedding-2: { input: 0.2, output: 0 }
  gemini-embedding-001: { input: 0.15, output: 0 }

  # Bedrock
  anthropic.claude-fable-5-1: { input: 11, cached: 0.275, cache_write: 13.75, cache_write_1h: 22, output: 55, context: 1M, max_output: 128k }
  global.anthropic.claude-fable-5-1: { input: 10, cached: 0.25, cache_write: 12.5, cache_write_1h: 20, output: 50, context: 1M, max_output: 128k }
  anthropic.claude-fable-5: { input: 11, cached: 1.1, cache_write: 13.75, cache_write_1h: 22, output: 55, context: 1M, max_output: 128k }
  global.anthropic.claude-fable-5: { input: 10, cached: 1, cache_write: 12.5, cache_write_1h: 20, output: 50, context: 1M, max_output: 128k }
  anthropic.claude-opus-5-6: { input: 4.4, cached: 0.22, cache_write: 5.5, cache_write_1h: 8.8, output: 22, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-5-6: { input: 4, cached: 0.2, cache_write: 5, cache_write_1h: 8, output: 20, context: 1M, max_output: 128k }
  anthropic.claude-opus-5-5: { input: 4.4, cached: 0.22, cache_write: 5.5, cache_write_1h: 8.8, output: 22, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-5-5: { input: 4, cached: 0.2, cache_write: 5, cache_write_1h: 8, output: 20, context: 1M, max_output: 128k }
  anthropic.claude-opus-5: { input: 5.5, cached: 0.55, cache_write: 6.875, cache_write_1h: 11, output: 27.5, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-5: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k }
  anthropic.claude-opus-4-8: { input: 5.5, cached: 0.55, cache_write: 6.875, cache_write_1h: 11, output: 27.5, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-4-8: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k }
  anthropic.claude-opus-4-7: { input: 5.5, cached: 0.55, cache_write: 6.875, cache_write_1h: 11, output: 27.5, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-4-7: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k }
  anthropic.claude-opus-4-6-v1: { input: 5.5, cached: 0.55, cache_write: 6.875, cache_write_1h: 11, output: 27.5, context: 1M, max_output: 128k }
  global.anthropic.claude-opus-4-6-v1: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 1M, max_output: 128k }
  anthropic.claude-opus-4-5-20251101-v1:0: { input: 5.5, cached: 0.55, cache_write: 6.875, cache_write_1h: 11, output: 27.5, context: 200k, max_output: 64k }
  global.anthropic.claude-opus-4-5-20251101-v1:0: { input: 5, cached: 0.5, cache_write: 6.25, cache_write_1h: 10, output: 25, context: 200k, max_output: 64k }
  anthropic.claude-sonnet-5-6: { input: 2.2, cached: 0.11, cache_write: 2.75, cache_write_1h: 4.4, output: 11, context: 1M, max_output: 128k }
  global.anthropic.claude-sonnet-5-6: { input: 2, cached: 0.1, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k }
  anthropic.claude-sonnet-5-5: { input: 2.2, cached: 0.11, cache_write: 2.75, cache_write_1h: 4.4, output: 11, context: 1M, max_output: 128k }
  global.anthropic.claude-sonnet-5-5: { input: 2, cached: 0.1, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k }
  anthropic.claude-sonnet-5: { input: 2.2, cached: 0.22, cache_write: 2.75, cache_write_1h: 4.4, output: 11, context: 1M, max_output: 128k }
  global.anthropic.claude-sonnet-5: { input: 2, cached: 0.2, cache_write: 2.5, cache_write_1h: 4, output: 10, context: 1M, max_output: 128k }
  anthropic.claude-sonnet-4-6: { input: 3.3, cached: 0.33, cache_write: 4.125, cache_write_1h: 6.6, output: 16.5, context: 1M, max_output: 128k }
  global.anthropic.claude-sonnet-4-6: { input: 3, cached: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15, context: 1M, max_output: 128k }
  anthropic.claude-sonnet-4-5-20250929-v1:0: { input: 3.3, cached: 0.33, cache_write: 4.125, cache_write_1h: 6.6, output: 16.5, context: 1M, max_output: 64k, long: { above: 200k, input: 2, output: 1.5 } }
  global.anthropic.claude-sonnet-4-5-20250929-v1:0: { input: 3, cached: 0.3, cache_write: 3.75, cache_write_1h: 6, output: 15, context: 1M, max_output: 64k, long: { above: 200k, input: 2, output: 1.5 } }
  anthropic.claude-haiku-5-5: { input: 0.11, cached: 0.011, cache_write: 0.1375, cache_write_1h: 0.22, output: 0.55, context: 1M, max_output: 128k, long: { above: 100k, input: 5, output: 5 } }
  global.anthropic.claude-haiku-5-5: { input: 0.1, cached: 0.01, cache_write: 0.125, cache_write_1h: 0.2, output: 0.5, context: 1M, max_output: 128k, long: { above: 100k, input: 5, output: 5 } }
  anthropic.claude-haiku-4-5-20251001-v1:0: { input: 1.1, cached: 0.11, cache_write: 1.375, cache_write_1h: 2.2, output: 5.5, context: 200k, max_output: 64k }
  global.anthropic.claude-haiku-4-5-20251001-v1:0: { input: 1, cached: 0.1, cache_write: 1.25, cache_write_1h: 2, output: 5, context: 200k, max_output: 64k }
  amazon.nova-2-lite-v1:0: { input: 0.33, cached: 0.0825, output: 2.75, context: 1M, max_output: 64k }
  global.amazon.nova-2-lite-v1:0: { input: 0.3, cached: 0.075, output: 2.5, context: 1M, max_output: 64k }
  amazon.nova-pro-v1:0: { input: 0.8, cached: 0.2, output: 3.2, context: 300k, max_output: 10k }
  amazon.nova-lite-v1:0: { input: 0.06, cached: 0.015, output: 0.24, context: 300k, max_output: 10k }
  amazon.nova-micro-v1:0: { input: 0.035, cached: 0.00875, output: 0.14, context: 128k, max_output: 10k }
  meta.llama3-3-70b-instruct-v1:0: { input: 0.72, output: 0.72, context: 128k, max_output: 4096 }
  openai.gpt-oss-120b-1:0: { input: 0.15, output: 0.6, context: 128k, max_output: 128k }
  amazon.titan-embed-text-v2:0: { input: 0.02, output: 0 }
