package agent

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// An opencodeProvider is what opencode knows of a provider without being told.
type opencodeProvider struct {
	provider
	// version ends its base address, and is added to one from urlVariable.
	version string
}

// opencodeProviders are in the order in which they are tried when no model is chosen.
// Anthropic and OpenRouter precede OpenAI, whose prefix "sk-" their keys have too.
var opencodeProviders = []opencodeProvider{
	{provider: anthropic, version: "/v1"},
	{provider: provider{
		name:         "openrouter",
		keyVariables: []string{"OPENROUTER_API_KEY"},
		keyPrefix:    "sk-or-",
		defaultURL:   "https://openrouter.ai/api/v1",
	}},
	{provider: openAI},
	{provider: google, version: "/v1beta"},
	{provider: provider{name: "azure", keyVariables: []string{"AZURE_API_KEY"}}},
}

// opencodeClouds are the providers that opencode signs in to by itself.
var opencodeClouds = []string{"amazon-bedrock", "google-vertex*"}

// opencodeKeyOptions are the options of a provider that hold its key.
var opencodeKeyOptions = []string{"apiKey", "authToken"}

// connect gives a route to each provider of a model that is named, and to no other.
func (o *opencode) connect(s *Session) error {
	if err := s.chooseServers(o.config.table("mcp"), o.configPath); err != nil {
		return err
	}
	var project document
	for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
		project = project.with(s.own.projectSettings(name, jsonFormat))
	}
	auth := s.own.settings(o.authPath, jsonFormat)
	s.ownModel = variable{value: withVariables(s.own, o.config.text("model")), source: o.configPath}
	s.noteProjectModel("opencode.json", project.text("model"))
	model := cmp.Or(s.Model, s.ownModel.value)
	main, _, hasProvider := strings.Cut(model, "/")
	if s.Model != "" && !hasProvider {
		return &Error{Problem: "opencode names a model with its provider, and " + s.Model + " has none", Remedy: "give one such as anthropic/" + s.Model}
	}
	if !hasProvider {
		main = s.namedProvider
	}
	if main == "" {
		main = o.defaultProvider(s, auth, project)
	}
	if main == "" {
		return s.withoutKey(anthropic.keyVariables[0])
	}

	o.routed = map[string]int{}
	if err := o.connectProvider(s, main, auth, project); err != nil {
		return err
	}
	for _, id := range furtherProviders(o.config.with(project)) {
		if slices.Contains(o.providers, id) {
			continue
		}
		if err := o.connectProvider(s, id, auth, project); err != nil {
			s.own.omit("the provider "+id, err.Error())
		}
	}
	return nil
}

// furtherProviders lists those of the models for titles and subagents.
func furtherProviders(config document) []string {
	models := []string{config.text("small_model")}
	for _, name := range config.table("agent").keys() {
		models = append(models, config.table("agent", name).text("model"))
	}
	var ids []string
	for _, model := range models {
		if id, _, found := strings.Cut(model, "/"); found {
			ids = append(ids, id)
		}
	}
	return ids
}

// defaultProvider returns that of the model which the user had last, or else the first that they have set up.
func (o *opencode) defaultProvider(s *Session, auth, project document) string {
	configured := o.config.with(project).table("provider")
	isUsable := func(id string) bool {
		enabled := o.config.texts("enabled_providers")
		if slices.Contains(o.config.texts("disabled_providers"), id) || enabled != nil && !slices.Contains(enabled, id) {
			return false
		}
		_, hasKey := o.findKey(s, o.known(s.own, id), auth)
		return hasKey || configured.table(id, "options").text("baseURL") != ""
	}
	recent, _ := s.own.settings(o.recentPath, jsonFormat)["recent"].([]any)
	for _, entry := range recent {
		last, _ := asDocument(entry)
		if id := last.text("providerID"); isUsable(id) {
			s.ownModel = variable{value: id + "/" + last.text("modelID"), source: o.recentPath}
			return id
		}
	}
	candidates := configured.keys()
	for _, known := range opencodeProviders {
		candidates = append(candidates, known.name)
	}
	candidates = append(candidates, auth.keys()...)
	if first := slices.IndexFunc(candidates, isUsable); first >= 0 {
		return candidates[first]
	}
	return ""
}

// known describes a provider by taskr's own table, or else by the list that opencode has downloaded.
func (o *opencode) known(own *ownSetup, id string) opencodeProvider {
	for _, known := range opencodeProviders {
		if known.name == id {
			return known
		}
	}
	catalog, _ := jsonFormat(own.read(o.catalogPath)) // it is only a cache
	entry := catalog.table(id).with(o.config.table("provider", id).only("env", "api"))
	known := opencodeProvider{provider: provider{name: id, defaultURL: entry.text("api")}}
	// Where there are several, the others name an account or a region.
	if variables := entry.texts("env"); len(variables) == 1 {
		known.keyVariables = variables
	}
	return known
}

// findKey follows opencode: its settings, then its own sign-in, then a variable. Last comes `taskr login`.
func (o *opencode) findKey(s *Session, p opencodeProvider, auth document) (key variable, found bool) {
	for _, option := range opencodeKeyOptions {
		if configured := withVariables(s.own, o.config.table("provider", p.name, "options").text(option)); configured != "" {
			return variable{value: configured, source: option + " of " + p.name + " in " + o.configPath}, true
		}
	}
	if saved := auth.table(p.name); saved.text("type") == "api" {
		return variable{value: saved.text("key"), source: o.authPath}, true
	}
	if key, found := s.own.firstSet(p.keyVariables...); found {
		return key, true
	}
	key, found = s.storedKey()
	owner := slices.IndexFunc(opencodeProviders, func(known opencodeProvider) bool {
		return known.keyPrefix != "" && strings.HasPrefix(key.value, known.keyPrefix)
	})
	isOwner := owner >= 0 && opencodeProviders[owner].name == p.name
	if s.namedProvider != "" {
		isOwner = s.namedProvider == p.name
	}
	if !found || !isOwner {
		return variable{}, false
	}
	return key, true
}

func (o *opencode) connectProvider(s *Session, id string, auth, project document) error {
	options := o.config.table("provider", id, "options")
	p := o.known(s.own, id)
	r := route{
		address:      o.address(s.own, p),
		headers:      headersOf(options.table("headers").rewritten(func(text string) string { return withVariables(s.own, text) })),
		certificates: nodeCertificates,
	}
	ofProject := project.table("provider", id, "options").text("baseURL")
	projectDiffers := ofProject != "" && ofProject != options.text("baseURL") && withVariables(s.own, ofProject) != r.address.value

	var hasKey bool
	r.key, hasKey = o.findKey(s, p, auth)
	needsKey := len(p.keyVariables) > 0 && options.text("baseURL") == ""
	hasLogin := auth.table(id).text("type") == "oauth"
	isUnknown := r.address.value == "" || strings.Contains(r.address.value, "${")
	var err error
	switch {
	case projectDiffers:
		err = s.followProject(projectChoice{file: "opencode.json", key: "the baseURL of " + id}, o.configPath)
	case options["baseURL"] != nil && withVariables(s.own, options.text("baseURL")) == "":
		err = &Error{
			Problem: fmt.Sprintf("the baseURL of %s in %s is empty, so taskr cannot tell where its key is to go", id, o.configPath),
			Remedy:  "set the variable or write the file that it names, or remove it",
		}
	case s.hasStoredLogin() && (hasLogin || isUnknown):
		s.sharesLogin = true
	case isUnknown, matchesAny(opencodeClouds, id):
		err = s.connectDirectly("the provider "+id, "its hosts", "the variables that it signs in with")
	case !hasKey && needsKey:
		err = s.withoutKey(p.keyVariables[0])
	default:
		if id == anthropic.name && hasKey {
			r.keyHeader = anthropic.header(s.own, r.key)
		}
		if options.text("apiKey") == "" && options.text("authToken") != "" {
			r.keyHeader = "Authorization"
		}
		o.routed[id] = len(s.routes)
		err = s.addRoute(asAzure(r, id, options))
	}
	if err != nil {
		delete(o.routed, id)
		return err
	}
	o.providers = append(o.providers, id)
	return nil
}

// address is empty for a provider that taskr knows no address of.
func (o *opencode) address(own *ownSetup, p opencodeProvider) variable {
	options := o.config.table("provider", p.name, "options")
	if configured := withVariables(own, options.text("baseURL")); configured != "" {
		return variable{value: configured, source: "baseURL of " + p.name + " in " + o.configPath}
	}
	resource := cmp.Or(withVariables(own, options.text("resourceName")), own.getenv("AZURE_RESOURCE_NAME"))
	if p.name == "azure" && resource != "" {
		return variable{value: "https://" + resource + ".openai.azure.com/openai", source: "the name of your Azure resource"}
	}
	address := p.address(own)
	if !strings.HasSuffix(strings.TrimSuffix(address.value, "/"), p.version) {
		address.value = strings.TrimSuffix(address.value, "/") + p.version
	}
	return address
}

// asAzure adds to a route what opencode adds only when it sees Azure's own host in the address.
func asAzure(r route, id string, options document) route {
	address, err := url.Parse(r.address.value)
	isAzure := id == "azure" && err == nil && strings.HasSuffix(address.Hostname(), ".openai.azure.com")
	if isAzure && options.text("useDeploymentBasedUrls") != "true" {
		r.address.value = address.JoinPath("v1").String()
		r.query = url.Values{"api-version": {cmp.Or(options.text("apiVersion"), "v1")}}
	}
	return r
}

// providersInside returns the user's definitions of the task's providers, without what a route adds.
func (o *opencode) providersInside() document {
	providers := o.config.table("provider").only(o.providers...)
	for id := range providers {
		definition := providers.table(id).with(nil)
		definition["options"] = definition.table("options").without(opencodeKeyOptions...)
		if _, hasRoute := o.routed[id]; hasRoute {
			definition["options"] = definition.table("options").without("baseURL", "headers")
		}
		providers[id] = definition
	}
	return providers
}

// routesInside points each provider at its route.
func (o *opencode) routesInside(s *Session) document {
	providers := document{}
	for id, index := range o.routed {
		r := s.routes[index]
		providers[id] = document{"options": document{"baseURL": r.localURL(), "apiKey": r.standIn()}}
	}
	return providers
}
