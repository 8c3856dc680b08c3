-- Edits a document in a headless Neovim that has the configuration of docs/editors.md. `.ci/editors` runs this.

local PATIENCE_MS = 30000
local DOCUMENT = {
  '<agentml>',
  '  <state id="größe"><transition event="pay" target="piad"/></state>',
  '  <final id="paid"/>',
  '</agentml>',
}

---@param what string
---@param condition fun(): boolean
local function await(what, condition)
  assert(vim.wait(PATIENCE_MS, condition), 'gave up waiting for ' .. what)
  print('got ' .. what)
end

---@param number integer
---@return string
local function line(number)
  return vim.fn.getline(number)
end

local folder = vim.fn.tempname()
vim.fn.mkdir(folder)
vim.fn.writefile({}, folder .. '/Cargo.toml')
vim.cmd.edit(folder .. '/agent.aml')
vim.api.nvim_buf_set_lines(0, 0, -1, true, DOCUMENT)

await('a diagnostic', function()
  local found = vim.diagnostic.get(0)[1]
  return found ~= nil and found.code == 'unknown-target' and line(found.lnum + 1):sub(found.col + 1, found.end_col) == 'piad'
end)

-- The word is deleted and then completed, with the keys that a person would press.
vim.fn.search('piad')
local keys = vim.keycode('cwp<C-x><C-o>')
vim.api.nvim_create_autocmd('CompleteChanged', {
  once = true,
  callback = function()
    vim.api.nvim_input('<C-y><Esc>')
  end,
})
vim.o.completeopt = 'menuone'
vim.api.nvim_feedkeys(keys, 'tx!', false)
await('a completion', function()
  return line(2):find('target="paid"', 1, true) ~= nil and #vim.diagnostic.get(0) == 0
end)

vim.lsp.buf.rename('settled')
await('a rename', function()
  return line(2):find('target="settled"', 1, true) ~= nil and line(3) == '  <final id="settled"/>'
end)
