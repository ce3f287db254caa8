-- How Neovim starts irlens. Override any part with vim.lsp.config("irlens", { ... }).

-- Neovim asks for the hints of the whole file after every edit.
local MAX_LINES_WITH_HINTS = 20000

return {
  cmd = { "irlens", "serve" },
  filetypes = { "xml", "pbtxt", "irlens" },
  root_markers = { "irlens.toml", "pyproject.toml", ".git" },

  on_init = function(client)
    -- Before 0.12, Neovim cannot be told to pull again after a run, so let the server push.
    if vim.fn.has("nvim-0.12") == 0 then
      client.server_capabilities.diagnosticProvider = nil
    end
  end,

  on_attach = function(client, bufnr)
    if vim.api.nvim_buf_line_count(bufnr) <= MAX_LINES_WITH_HINTS then
      vim.lsp.inlay_hint.enable(true, { bufnr = bufnr })
    end
    if vim.fn.has("nvim-0.12") == 1 then
      vim.lsp.codelens.enable(true, { bufnr = bufnr })
    end

    local function add_command(name, command, option, description)
      local is_file = option ~= "backend"
      vim.api.nvim_buf_create_user_command(bufnr, name, function(given)
        local options = vim.empty_dict()
        if given.args ~= "" then
          options[option] = is_file and vim.fs.abspath(given.args) or given.args
        end
        local arguments = { vim.uri_from_bufnr(bufnr), options }
        client:exec_cmd({ title = name, command = command, arguments = arguments }, { bufnr = bufnr })
      end, { nargs = "?", complete = is_file and "file" or nil, desc = description })
    end
    add_command("IrlensRun", "irlens.run", "input", "Run the model, on this input if one is given")
    add_command("IrlensCheck", "irlens.check", "backend", "Have a real engine load the model")
    add_command("IrlensProfile", "irlens.profile", "backend", "Measure each layer's time")
    add_command("IrlensReduce", "irlens.reduce", "backend", "Shrink a failing model to a reproducer")
    add_command("IrlensCompare", "irlens.compare", "reference", "Compare the model with its source")
  end,
}
