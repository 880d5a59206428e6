about: GitHub's API, git and downloads
keys:
  variables: [GH_TOKEN, GITHUB_TOKEN]
  # Without the host, gh could print the token of a company's own server.
  command: [gh, auth, token, --hostname, github.com]
  command_name: gh auth token
  how: run `gh auth login`, so that `gh auth token` prints one
  placeholder: ghp_credproxyPlaceholder0000000000000000
git: github.com
each: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
allow:
  - { url: https://api.github.com, repos: all, auth: &api { type: bearer, masked_field: temp_clone_token } }
  - { url: https://api.github.com/graphql, repos: all, methods: [GET, POST], graphql: {}, auth: *api }
  - { url: https://uploads.github.com, repos: all, auth: bearer }
  - { url: "https://api.github.com/repos/{repo}", repos: some, auth: *api }
  - { url: "https://uploads.github.com/repos/{repo}", repos: some, auth: bearer }
  - { url: https://api.github.com/rate_limit, repos: some, methods: GET, auth: *api }
  - &raw { url: https://raw.githubusercontent.com, repos: all, methods: [GET, HEAD], auth: bearer }
  - { <<: *raw, url: "https://raw.githubusercontent.com/{repo}", repos: some }

  # git takes the same token only as a Basic password. It fetches, and asks for LFS objects, by POST.
  - { url: https://github.com, repos: all, git: {}, auth: &git { type: basic, user: x-access-token } }
  - { url: "https://github.com/{repo}", repos: some, git: {}, auth: *git }
  - { url: "https://github.com/{repo}.git", repos: some, git: {}, auth: *git }
  - &fetch { url: "https://github.com/{repo}/git-upload-pack", methods: POST, access: read, git: {}, auth: *git }
  - { <<: *fetch, url: "https://github.com/{repo}.git/git-upload-pack" }
  - { <<: *fetch, url: "https://github.com/{repo}/info/lfs/objects/batch" }
  - { <<: *fetch, url: "https://github.com/{repo}.git/info/lfs/objects/batch" }

  # Where these need authority, the redirect or the LFS answer that leads here carries its own.
  - &download { url: https://codeload.github.com, repos: all, methods: [GET, HEAD] }
  - { <<: *download, url: "https://codeload.github.com/{repo}", repos: some }
  - { url: https://objects.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://release-assets.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://github-cloud.githubusercontent.com, methods: [GET, HEAD] }
  - { url: https://github-cloud.s3.amazonaws.com, methods: [GET, HEAD, PUT] }
  - { url: "https://lfs.github.com/{repo}", methods: [GET, HEAD, POST] }
  # The logs and artifacts of Actions. Anyone can have a name under blob.core.windows.net, so GitHub's are listed.
  - { url: https://*.actions.githubusercontent.com, methods: [GET, HEAD] }
  - { url: "https://productionresultssa{each}.blob.core.windows.net", methods: [GET, HEAD] }
withholds:
  - { under: https://github.com, paths: login }
  - under: https://api.github.com
    paths: [graphql, app, app-manifests, applications, authorizations, copilot_internal, user/codespaces]
    writes: [user/keys, user/gpg_keys, user/ssh_signing_keys, user/emails, user/installations, teams]
  # A webhook's URL is often a credential itself.
  - under: [https://api.github.com/repos/*/*, https://api.github.com/repositories/*]
    paths: [hooks, secret-scanning/alerts, actions/runners/downloads]
    writes: [keys, collaborators, invitations, transfer, actions/runners, codespaces, pulls/*/codespaces]
  - under: [https://api.github.com/orgs/*, https://api.github.com/organizations/*, https://api.github.com/enterprises/*]
    paths: [hooks, secret-scanning/alerts, actions/runners/downloads]
    writes: [invitations, memberships, outside_collaborators, team, teams, organization-roles, security-managers,
             personal-access-token-requests, actions/runners]
withheld_fields: [tempCloneToken, recoveryCodes, regenerateEnterpriseIdentityProviderRecoveryCodes,
                  setEnterpriseIdentityProvider, inviteEnterpriseAdmin, inviteEnterpriseMember,
                  addEnterpriseOrganizationMember, updateEnterpriseAdministratorRole,
                  updateEnterpriseOwnerOrganizationRole, transferEnterpriseOrganization, updateTeamsRepository,
                  accessUserNamespaceRepository, grantMigratorRole, grantEnterpriseOrganizationsMigratorRole]
