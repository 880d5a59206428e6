# Where the token of an MCP server that runs as a command belongs, by the variable that the server reads it from.
# Each value is a rule without its `secret`. A preset is only for reading, unless the user names it with --preset.
GITHUB_PERSONAL_ACCESS_TOKEN: &github { preset: github, access: read }
GITHUB_TOKEN: *github
GH_TOKEN: *github
GITLAB_PERSONAL_ACCESS_TOKEN: &gitlab { preset: gitlab, access: read }
GITLAB_TOKEN: *gitlab
HF_TOKEN: { preset: huggingface, access: read }
SLACK_BOT_TOKEN: { preset: slack, access: read }
BRAVE_API_KEY: { url: https://api.search.brave.com, auth: { type: header, name: X-Subscription-Token } }
CONTEXT7_API_KEY: { url: https://context7.com }
EXA_API_KEY: { url: https://api.exa.ai, auth: { type: header, name: x-api-key } }
FIGMA_API_KEY: { url: https://api.figma.com, auth: { type: header, name: X-Figma-Token } }
FIRECRAWL_API_KEY: { url: https://api.firecrawl.dev }
NOTION_TOKEN: { url: https://api.notion.com }
PERPLEXITY_API_KEY: { url: https://api.perplexity.ai }
