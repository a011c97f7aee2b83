// A plugin that keeps clang-tidy's checks to our own declarations. clang-tidy
// reports nothing in system headers, but the first check that asks for a node's
// parent has it walk all of MLIR's, which takes most of its time on each file.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace {

using namespace clang;

class ScopeSetter : public ASTConsumer {
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    // An instantiation is reached through its template, if that is ours.
    for (Decl *declaration : group)
      if (declaration->getLexicalDeclContext()->isTranslationUnit())
        declarations.push_back(declaration);
    return true;
  }

  void HandleTranslationUnit(ASTContext &context) override {
    std::erase_if(declarations, [&](Decl *declaration) {
      return context.getSourceManager().isInSystemHeader(
          declaration->getLocation());
    });
    context.setTraversalScope(declarations);
  }

  std::vector<Decl *> declarations;
};

class OwnCodeOnly : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &,
                                                 StringRef) override {
    return std::make_unique<ScopeSetter>();
  }
  bool ParseArgs(const CompilerInstance &,
                 const std::vector<std::string> &) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): plugins register so.
const FrontendPluginRegistry::Add<OwnCodeOnly> kRegistration("own-code-only",
                                                             "");

} // namespace
